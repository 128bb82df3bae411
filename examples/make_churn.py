"""Prints churn.csv: invented subscribers, and whether each one left.

python examples/make_churn.py | tee examples/churn.csv > app/console/static/churn.csv
"""

import math
import random
from datetime import date, timedelta

ROWS = 900
PLANS = {"basic": (12, 0.9), "plus": (29, 0.0), "business": (74, -0.9)}  # The fee, and the urge to leave.
REGIONS = ("north", "south", "east", "west")
FIRST_DAY, DAYS = date(2021, 1, 1), 4 * 365


def main() -> None:
    draw = random.Random(7)
    print("plan,region,joined,monthly_fee,logins,support_calls,churn")
    for _ in range(ROWS):
        plan = draw.choices(list(PLANS), [5, 3, 2])[0]
        list_price, urge = PLANS[plan]
        fee = list_price * draw.uniform(0.8, 1.3)
        day = draw.randrange(DAYS)
        logins = int(draw.gammavariate(2, 6))
        calls = int(draw.expovariate(0.55))

        # Steps and interactions, which trees can follow and a straight line cannot.
        log_odds = urge - 3.4
        log_odds += 3.2 * (logins < 5) + 2.2 * (day > DAYS - 270)
        log_odds += 3.4 * (calls >= 3 and plan != "business") + 2.0 * (fee > 1.18 * list_price)
        churn = "yes" if draw.random() < 1 / (1 + math.exp(-log_odds)) else "no"

        known_logins = logins if draw.random() > 0.03 else ""
        joined = FIRST_DAY + timedelta(day)
        print(plan, draw.choice(REGIONS), joined, f"{fee:.2f}", known_logins, calls, churn, sep=",")


if __name__ == "__main__":
    main()
