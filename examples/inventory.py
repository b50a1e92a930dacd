"""An environment of your own: each day, order stock before you know the demand."""

from varscape import FiniteMDP, Outcome

DEMAND = {0: 0.2, 1: 0.3, 2: 0.3, 3: 0.2}


def build(*, capacity: int = 6, price: float = 3.0, max_steps: int = 30):
    outcomes = []
    for stock in range(capacity + 1):
        for order in range(4):
            shelf = min(stock + order, capacity)
            for wanted, chance in DEMAND.items():
                sold = min(shelf, wanted)
                profit = price * sold - order - 0.2 * (shelf - sold)
                outcomes.append(Outcome(stock, order, shelf - sold, chance, profit, 0.5 * sold))
    return FiniteMDP(capacity + 1, 4, outcomes, start=0, horizon=max_steps)
