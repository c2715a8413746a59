"""make snapshot: writes the folder of this version. Once it is released, that folder stays."""

import re
from pathlib import Path

from support import Cluster, Database, Installation
from support.installation import make_variable

from . import interface, scene, scene_0_2_0

# Comments, psql's own commands and the settings of one PostgreSQL version.
NOISE = re.compile(r"^(--.*|\\(un)?restrict .*|SET transaction_timeout.*|)\n", re.MULTILINE)


def dump(database: Database) -> str:
    return NOISE.sub("", database.cluster.run_program("pg_dump", database.name))


def main() -> None:
    folder = Path(__file__).parent / make_variable("TIDEMARK_VERSION")
    folder.mkdir(exist_ok=True)
    with (Installation.temporary() as installation, Cluster(installation) as home,
          Cluster(installation) as away):
        db, remote = scene.create_databases(home, away)
        scene.play(db, remote)
        scene_0_2_0.play(db, remote)
        (folder / "home.sql").write_text(dump(db))
        (folder / "remote.sql").write_text(dump(remote))
        (folder / "interface.txt").write_text("\n".join(interface.listing(db)) + "\n")


main()
