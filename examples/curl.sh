#!/bin/sh
# From a CSV file to a probability, and the reasons for it.   Run: sh examples/curl.sh
set -eu

call() {
    path=$1
    shift
    curl --silent --show-error --fail-with-body --write-out '\n' \
        -H "Authorization: Bearer ${BOOSTD_API_KEY:-}" "${BOOSTD_URL:-http://127.0.0.1:8000}$path" "$@"
}

# The file is the body, and the options go in the query. The answer describes the model, at length.
description=$(call '/models/churn?target=churn' -X PUT -H 'Content-Type: text/csv' \
    --data-binary "@$(dirname "$0")/churn.csv") || { echo "$description" >&2; exit 1; }

customer='{"X": {"plan": "basic", "region": "west", "joined": "2024-09-14",
                 "monthly_fee": 14.5, "logins": 3, "support_calls": 4}}'
call /models/churn/predict_proba -d "$customer"
call /models/churn/explain -d "$customer"
