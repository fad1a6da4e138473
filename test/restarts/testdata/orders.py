"""Takes orders over WSGI and ASGI, and writes each one's body to the file "ledger"."""

import asyncio
import time

WORK = 0.005


def place(order):
    with open("ledger", "ab") as ledger:
        ledger.write(order + b"\n")


def wsgi(environ, start_response):
    order = environ["wsgi.input"].read()
    # gunicorn passes on a body that was cut short. Flask makes this check.
    if len(order) != int(environ["CONTENT_LENGTH"]):
        raise ConnectionError("the client has left")
    place(order)
    time.sleep(WORK)
    start_response("201 Created", [("Content-Length", str(len(order)))])
    return [order]


async def asgi(scope, receive, send):
    order, more = b"", True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            return
        order, more = order + message["body"], message["more_body"]
    place(order)
    await asyncio.sleep(WORK)
    await send({"type": "http.response.start", "status": 201})
    await send({"type": "http.response.body", "body": order})
