"""Throwaway PostgreSQL clusters with tidemark in them, for tests and benchmarks.

Outside pytest, with regress/ on sys.path:

    with Installation.temporary() as installation, Cluster(installation) as cluster:
        db = cluster.create_database()
"""

from .cluster import Cluster
from .database import Database, SqlError
from .installation import REPOSITORY, Installation
from .markdown import sql_blocks
from .proxy import Proxy
from .tls import Authority
from .waiting import wait_until

__all__ = ["Authority", "Cluster", "Database", "Installation", "Proxy", "REPOSITORY", "SqlError",
           "sql_blocks", "wait_until"]
