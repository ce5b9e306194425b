"""The steps from any earlier schema to the current one. Importing this imports Alembic.

To change the schema, add a script to `versions` whose revision is the next number, then bring `schema.py` and its
`VERSION` into line. A script must leave every hashed field as it is, and there is no way back down.
"""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

SCRIPTS = Path(__file__).parent

# Alembic keeps the running migration in module globals, which two ledgers in one process would share.
_running = threading.Lock()


def upgrade(connection: Connection) -> None:
    """Run the missing steps inside the caller's transaction, so that all of them happen or none."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    with _running:
        command.upgrade(config, "head")
