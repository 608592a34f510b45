"""The only way in which the tests get hold of Ray."""

import importlib
import os
import socket
from pathlib import Path

VERSION = "2.61.0"
SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_OVERRIDE_RESOURCES": '{"TPU": 0}',
    "RAY_ADDRESS": None,
}
# Where their modules are loaded, the kernel puts these in every namespace. They lead nowhere.
PLACEHOLDERS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0"}
PLACEHOLDERS |= {"ip6gre0"}


def breaches():
    """Each way in which this process is not as scripts/with-local-ray leaves it."""
    interfaces = {name for _, name in socket.if_nameindex()} - PLACEHOLDERS
    found = [f"there is an interface {name}" for name in sorted(interfaces - {"lo"})]
    found += [f"{name} is not {v}" for name, v in SWITCHES.items() if os.environ.get(name) != v]
    if not (Path.home() / "ray_bootstrap_config.yaml").exists():
        found.append("the home folder has no ray_bootstrap_config.yaml")
    if Path("/etc/resolv.conf").read_text().split() != ["nameserver", "127.0.0.1"]:
        found.append("there is a name server")
    return found


def import_ray():
    if found := breaches():
        raise RuntimeError(f"run this under scripts/with-local-ray: {'; '.join(found)}")
    ray = importlib.import_module("ray")
    if ray.__version__ != VERSION:
        raise RuntimeError(f"the switches are known for Ray {VERSION}, not {ray.__version__}")
    for name in ["ray.cluster_utils", "ray.data"]:
        importlib.import_module(name)
    return ray
