"""Sends made-up visitors to the service whose address it reads. Gifts suit the old."""

import json
import random
from urllib.request import ProxyHandler, build_opener

address, opener = input(), build_opener(ProxyHandler({}))
random.seed(0)


def post(path, **body):
    with opener.open(address + path, json.dumps(body).encode()) as answer:
        return json.load(answer)


for _ in range(1_500):
    age = random.randint(18, 80)
    choice = post("/choose", age=age, city=random.choice(["Lyon", "Nice"]))
    mean = {"gift": 3 if age > 50 else -3, "coupon": 1, "none": 0}[choice["action"]]
    post("/reward", id=choice["id"], profit=random.gauss(10 + mean, 3))
