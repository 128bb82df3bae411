"""Every field that LightGBM 2.2 to 4.7 and XGBoost 1.0 to 3.5 write where a model is defined.

The readers either use each of these, or it has no part in predicting. Nothing tells whether a field that is
not listed here changes the predictions, so a file that has one is refused.
"""

from collections.abc import Iterable

from ..errors import quote
from .foreign import cannot_reproduce

# The fields of each part of the text.
_LIGHTGBM = {
    "header": """tree version num_class num_tree_per_iteration label_index max_feature_idx objective
        average_output feature_names monotone_constraints feature_infos tree_sizes""",
    "trees": """Tree num_leaves num_cat split_feature split_gain threshold decision_type left_child
        right_child leaf_value leaf_weight leaf_count internal_value internal_weight internal_count
        cat_boundaries cat_threshold is_linear shrinkage""",
    "objective": "sigmoid num_class",
}
# The fields of each JSON object, by the name that it stands under. `attributes` holds the user's own notes.
_XGBOOST = {
    "file": "learner version",
    "learner": "attributes feature_names feature_types gradient_booster learner_model_param objective",
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "gradient_booster": "name model gbtree weight_drop",
    "gbtree": "name model",
    "model": "cats gbtree_model_param iteration_indptr tree_info trees weight_drop",
    "gbtree_model_param": "num_parallel_tree num_trees size_leaf_vector",
    "cats": "enc feature_segments sorted_idx",
    "enc": "offsets type utf8_bytes values",
    "trees": """id tree_param parents left_children right_children split_indices split_conditions split_type
        default_left base_weights loss_changes sum_hessian leaf_child_counts categories categories_nodes
        categories_segments categories_sizes""",
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
    "objective": """name aft_loss_param expectile_loss_param lambda_rank_param lambdarank_param ti+ tj-
        poisson_regression_param pseudo_huber_param pseduo_huber_param quantile_loss_param reg_loss_param
        softmax_multiclass_param tweedie_regression_param""",  # 1.6 misspells "pseudo".
}


def check_lightgbm(place: str, fields: Iterable[str]) -> None:
    _refuse_unknown("LightGBM", place, set(fields) - {"", *_LIGHTGBM[place].split()})


def check_xgboost(place: str, value: object) -> None:
    """Check the JSON object or the list of objects under this name, and all that they hold."""
    objects = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
    fields = {field for one in objects for field in one}
    _refuse_unknown("XGBoost", place, fields - set(_XGBOOST[place].split()))
    for field in sorted(fields & _XGBOOST.keys()):
        inner = [one.get(field) for one in objects]
        check_xgboost(field, inner[0] if len(inner) == 1 else inner)


def _refuse_unknown(library: str, place: str, unknown: set[str]) -> None:
    if unknown:
        raise cannot_reproduce(
            f"a model with the unknown field {quote(min(unknown))} in its {place}, which may change its "
            "predictions",
            f"Upgrade boostd, or train with an earlier release of {library}.",
        )
