"""The ASGI entry point: `uvicorn boostd.main:app`, or `uvicorn app.main:app` in a checkout."""

from .api.app import create_app

app = create_app()
