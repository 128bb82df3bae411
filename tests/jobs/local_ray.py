"""A Ray head that runs no work, and a node that does. Each line of input removes or restores the node."""

import sys

from ray.cluster_utils import Cluster

port, client_port = sys.argv[1:]
EACH = {"node_ip_address": "127.0.0.1", "object_store_memory": 200_000_000, "num_gpus": 0}
EACH |= {"include_log_monitor": False}

cluster = Cluster()
cluster.add_node(
    num_cpus=0,
    include_dashboard=False,
    no_monitor=True,
    gcs_server_port=int(port),
    ray_client_server_port=int(client_port),
    _system_config={"health_check_period_ms": 500},
    **EACH,
)
while True:
    node = cluster.add_node(num_cpus=1, **EACH)
    input("up\n")
    cluster.remove_node(node, allow_graceful=False)
    input("down\n")
