"""A real Grid Engine on the test cluster. It ends with the cluster's nodes."""

import pytest

from tests.services import program, wait_for
from tests.services.cluster import CPUS

_SPOOL = "/var/spool/gridengine"
_COMMON = "/var/lib/gridengine/default/common"

_INSTALL = f"""
mkdir -p {_COMMON} {_SPOOL}/{{spooldb,qmaster/job_scripts,execd}}
sed 's/^admin_user .*/admin_user none/' /usr/share/gridengine/default-bootstrap >{_COMMON}/bootstrap
echo login >{_COMMON}/act_qmaster
/usr/share/gridengine/scripts/init_cluster /var/lib/gridengine default {_SPOOL}/spooldb root
sed -e 's|^mailer .*|mailer /bin/true|' \\
    -e 's/^load_report_time .*/load_report_time 00:00:02/' \\
    -e 's/^reporting_params .*/& accounting_flush_time=00:00:00/' \\
    /usr/share/gridengine/default-configuration >/tmp/global
SGE_ROOT=/var/lib/gridengine /usr/lib/gridengine/spooldefaults configuration /tmp/global
"""

_CONFIGURE = f"""
cd /tmp
edit() {{
  cat >edited
  while [ $# != 0 ]; do sed -i "s|^$1 .*|$1 $2|" edited; shift 2; done
}}
qconf -as login
qconf -ah n1,n2
qconf -ssconf | edit schedule_interval 0:0:1 flush_submit_sec 1 flush_finish_sec 1 \\
  job_load_adjustments NONE schedd_job_info true
qconf -Msconf edited
{{ qconf -sc; echo 'gpu gpu INT <= YES JOB 0 0'; }} >complexes
qconf -Mc complexes
for pe in 'mpi $round_robin' 'smp $pe_slots'; do
  set -- $pe
  printf '%s\\n' "pe_name $1" 'slots 999' 'user_lists NONE' 'xuser_lists NONE' \\
    'start_proc_args NONE' 'stop_proc_args NONE' "allocation_rule $2" 'control_slaves TRUE' \\
    'job_is_first_task FALSE' 'urgency_slots min' 'accounting_summary FALSE' 'qsort_args NONE' >pe
  qconf -Ap pe
done
qconf -sq | edit qname all.q hostlist 'n1 n2' slots {CPUS} pe_list 'mpi smp' \\
  load_thresholds NONE h_rt 1:00:00
qconf -Aq edited
for node in n1 n2; do qconf -aattr exechost complex_values gpu=1 $node; done
"""


class GridEngine:
    """Queue `all.q` allows an hour. Parallel environment `smp` fills one node and `mpi` goes round
    them. Each node has one of the consumable `gpu`."""

    scheduler = "gridengine"
    queue = "all.q"
    options = {}

    def __init__(self, cluster):
        program("sge_qmaster", "gridengine-master")
        program("sge_execd", "gridengine-exec")
        program("qconf", "gridengine-client")
        self.cluster = cluster
        cluster.cover("/var/lib/gridengine/default", "gridengine-cell")
        cluster.cover(_SPOOL, "gridengine-spool")
        cluster.admin(_INSTALL)
        self._start_master()
        cluster.admin(_CONFIGURE)
        for node in cluster.nodes:
            cluster.admin("sge_execd", node=node)
        self._wait_for_nodes()

    def cancel_all(self):
        self.cluster.admin(f"qdel -u {self.cluster.user}", check=False)

    def stop(self):
        """Stop the master. Jobs go on."""
        self.cluster.machines["login"].stop_daemon(f"{_SPOOL}/qmaster/qmaster.pid")

    def start(self):
        self._start_master()
        self._wait_for_nodes()

    def _start_master(self):
        self.cluster.admin("sge_qmaster")
        wait_for(
            lambda: self.cluster.admin("qconf -sh", check=False).returncode == 0,
            "Grid Engine's master",
        )

    def _wait_for_nodes(self):
        def reachable():
            listing = self.cluster.admin("qstat -f -xml", check=False).stdout
            return listing.count("<Queue-List>") == 2 and "<state>" not in listing

        wait_for(reachable, "Grid Engine's nodes", pause=0.3)


@pytest.fixture(scope="session")
def gridengine(test_cluster):
    return GridEngine(test_cluster)
