"""The ASGI entry point: `uvicorn boostd.main:app`, or `uvicorn app.main:app` in a checkout."""

from .api.application import Application
from .settings import Settings

app = Application(Settings())
