"""A first fit and prediction, so that no user's request waits for an import or a kernel to load."""

from ..core.warmup import warm_up
from ..modeling import answers
from ..registry.artifact import load
from ..tables.payload import CSV, JSON, Payload
from . import answering, tasks


def warm_up_service() -> None:
    warm_up()
    table = Payload(b"a,b,y\n0,u,0\n1,v,1\n", CSV, {"target": "y", "n_estimators": 1})
    model = load(tasks.fit(table, None, 1, 2**30, lambda _: None).file).model
    assert model
    answering.write_answer(answers.predict_proba, Payload(b'{"X": [[0, "u"]]}'), {}, 1, JSON, model, 1)
