"""A web service that chooses offers and learns from what they earn.

Run it to serve on a free local port, or give `app` to any WSGI server, with any number of workers.
"""

import json
from wsgiref.simple_server import make_server

import varscape

bandit = varscape.make_bandit(
    ["gift", "coupon", "none"],
    features=["age", "city"],
    path="offers",
    wait=24 * 3600,
    default_reward=0,
    min_probability=0.05,
)


def app(request, respond):
    try:
        body = json.loads(request["wsgi.input"].read(int(request["CONTENT_LENGTH"])))
        if request["PATH_INFO"] == "/choose":
            answer = bandit.choose(body)._asdict()
        else:
            answer = {"new": bandit.reward(body["id"], body["profit"])}
        status = "200 OK"
    except (varscape.InputError, KeyError, ValueError) as error:
        answer, status = {"error": str(error)}, "400 Bad Request"
    respond(status, [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]


if __name__ == "__main__":
    server = make_server("127.0.0.1", 0, app)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
