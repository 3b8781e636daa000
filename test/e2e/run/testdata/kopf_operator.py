"""An operator with a timer and a finalizer, which knows nothing of sharding."""

import asyncio
import json
import os
import time

import kopf


def append(variable, text):
    with open(os.environ[variable], "a") as file:
        file.write(text)


@kopf.on.startup()
async def configure(settings, **_):
    settings.posting.enabled = False
    # If a timer is still at work when its object is deleted, kopf keeps the finalizer, and
    # calls the delete handler again once the timer has ended. With this it waits for the timer.
    settings.background.instant_exit_timeout = 10


@kopf.on.create("widgets")
async def create(name, **_):
    append("HANDLED", f"create {name}\n")


@kopf.on.delete("widgets")
async def delete(name, **_):
    append("HANDLED", f"delete {name}\n")


@kopf.on.event("widgets")
async def look(name, labels, **_):
    if labels:
        append("HANDLED", f"saw {dict(labels)} on {name}\n")


@kopf.timer("widgets", interval=1)
async def tick(namespace, name, **_):
    def line(event):
        where = {"object": f"{namespace}/{name}", "process": os.getpid()}
        return json.dumps({"event": event, "time": time.time_ns(), **where}) + "\n"

    start = line("start")
    await asyncio.sleep(0.05)
    append("RECORDS", start + line("end"))
