"""Stand-ins for the qsub, qstat, qselect and qdel of PBS Pro and of Torque."""

import getopt
import os
import re
import shlex
import sys
import time

import server
from pbs_words import PBSPRO, TORQUE

PRO = os.path.exists(f"{server.HOME}/bin/qselect")
WORDS = PBSPRO if PRO else TORQUE
COMMAND = os.path.basename(sys.argv[0])


def complain(key, **values):
    code, text = WORDS[key]
    print(text.format(command=COMMAND, user=server.USER, **values).rstrip(), file=sys.stderr)
    return code


def full_id(number):
    return f"{number}.{WORDS['server']}"


def known_job(state, job_id):
    job = state["jobs"].get(job_id.partition(".")[0])
    return job if job and (state["history"] or job["state"] != "ended") else None


def qsub(arguments):
    with open(arguments[-1]) as file:
        script = file.read()
    head = re.match(r"(?:#.*\n|\s*\n)*", script)[0]
    words = shlex.split(" ".join(re.findall(r"^#PBS (.*)", head, re.M))) + arguments[:-1]
    try:
        pairs, _ = getopt.getopt(words, "a:A:e:hj:k:l:m:M:N:o:p:P:q:r:S:v:VW:")
    except getopt.GetoptError as error:
        server.fail(2, f"qsub: invalid option -- '{error.opt}'\nusage: qsub [options] script")
    flags = dict(pairs)
    items = [item for flag, value in pairs if flag == "-l" for item in value.split(",")]
    resources = dict(item.partition("=")[::2] for item in items)
    walltime = reversed(resources.get("walltime", "0").split(":"))
    job = {
        "name": flags.get("-N", os.path.basename(arguments[-1])),
        "queue": flags.get("-q", "default"),
        "state": "held" if "-h" in flags else "queued",
        "walltime": sum(int(part) * 60**place for place, part in enumerate(walltime)),
        "slots": place(resources.get("select" if PRO else "nodes", "1")),
        "directory": os.getcwd(),
        "after": re.findall(r":(\d+)\.", flags.get("-W", "").partition("depend=afterany")[2]),
        "output": os.path.abspath(flags.get("-o", "job.out")),
    }
    with server.table() as state:
        if reason := server.refusal(state, job):
            return complain(reason, queue=job["queue"])
        number = server.enqueue(state, job)
    copy = os.open(f"{server.HOME}/{number}.SC", os.O_WRONLY | os.O_CREAT, 0o700)
    os.write(copy, script.encode())
    os.close(copy)
    server.watch(number, launch, lambda number, job: None)
    print(full_id(number))
    return 0


def place(request):
    """The lines of the node file: a host's name for each rank (PBS Pro) or core (Torque)."""
    slots = []
    for chunk in request.split("+"):
        first, *rest = chunk.split(":")
        values = dict(item.partition("=")[::2] for item in rest)
        named = values.get("host") if first.isdigit() else first
        for _ in range(1 if named else int(first)):
            host = named or f"node{len(set(slots)) + 1:02}"
            slots += [host] * int(values.get("mpiprocs" if PRO else "ppn", 1))
    return slots


def launch(number, job):
    variables = {
        "PBS_JOBID": full_id(number),
        "PBS_JOBNAME": job["name"],
        "PBS_QUEUE": job["queue"],
        "PBS_O_WORKDIR": job["directory"],
        "PBS_NODEFILE": server.write_node_file(number, job["slots"]),
    }
    return f"{server.HOME}/{number}.SC", os.path.expanduser("~"), job["output"], variables


def describe(state, job):
    letter = {"queued": "Q", "held": "H", "running": "R", "ended": WORDS["ended"]}[job["state"]]
    started = job["runs"] and letter != "Q"
    status = WORDS["statuses"].get(job["ending"], job.get("code")) if job["runs"] else None
    if status is None and job.get("requeued"):
        status = WORDS["statuses"]["requeue"]
    substate = {"Q": 10, "H": 20, "R": 42}.get(letter, 93 if status else 92)
    comment = None
    if letter == "Q" and server.is_blocked(state, job):
        comment = "Not Running: Queue not started."
    elif started:
        comment = time.strftime(f"Job {'run at' if PRO else 'started on'} %a %b %d at %H:%M")
    return {
        "Job_Name": job["name"],
        "Job_Owner": f"{server.USER}@{WORDS['server']}",
        "job_state": letter,
        "queue": job["queue"],
        "server": WORDS["server"],
        "exec_host": "+".join(f"{h}/0" for h in dict.fromkeys(job["slots"])) if started else None,
        "Hold_Types": "u" if letter == "H" else "n",
        "Output_Path": f"{WORDS['server']}:{job['output']}",
        "Resource_List.walltime": server.clock(job["walltime"]),
        "substate": (91 if job["ending"] == "cancel" else substate) if PRO else None,
        "Variable_List": f"PBS_O_LOGNAME={server.USER},PBS_O_WORKDIR={job['directory']},"
        f"PBS_O_QUEUE={job['queue']},PBS_O_HOST={WORDS['server']}",
        "comment": comment,
        "run_count": job["runs"] if PRO and job["runs"] else None,
        "Exit_status" if PRO else "exit_status": status,
        "start_count": None if PRO else job["runs"] or None,
    }


def show(heading, attributes, wrap=True):
    print(heading)
    for name, value in attributes.items():
        if value is None:
            continue
        line, width = f"    {name} = {value}", WORDS["width"] + 1
        while wrap and len(line) >= width:
            print(line[:width])
            line, width = "\t" + line[width:], WORDS["width"] - 6
        print(line)
    print()


def qstat(arguments):
    if arguments == ["--version"]:
        print(WORDS["version"])
        return 0
    pairs, ids = getopt.getopt(arguments, "BEfQu:wx" if PRO else "1BfQu:")
    flags = dict(pairs)
    with server.table() as state:
        if state["down"]:
            code = complain("down")
            return 255 if PRO else code
    if "-B" in flags:
        show(f"Server: {WORDS['server']}", {"server_state": "Active", "default_queue": "default"})
        return 0
    if "-Q" in flags:
        show_queues(state["limit"])
        return 0
    code = 0
    if "-E" in flags:  # one request, which complains only if it finds no job, and about one id
        visible = set(listed(state, "-x" in flags))
        ids = [job_id for job_id in ids if job_id.partition(".")[0] in visible] or ids[-1:]
    for job_id in ids or [full_id(number) for number in listed(state, "-x" in flags or not PRO)]:
        job = known_job(state, job_id)
        if "-x" in flags and not state["history"]:
            complain("no_history", id=job_id)
        elif not job:
            code = complain("unknown", id=job_id)
        elif PRO and job["state"] == "ended" and "-x" not in flags:
            code = complain("finished", id=job_id)
        else:
            heading = f"Job Id: {full_id(job_id.partition('.')[0])}"
            show(heading, describe(state, job), wrap=not flags.keys() & {"-w", "-1"})
    return code


def show_queues(limit):
    setting, form = WORDS["limit_setting"]
    for name, walltime in server.MAX_WALLTIME.items():
        attributes = {
            "queue_type": "Execution",
            setting: None if limit is None else form.format(limit),
            "resources_max.walltime": server.clock(walltime),
            "enabled": True,
            "started": name != "stopped",
        }
        show(f"Queue: {name}", attributes)


def listed(state, with_ended):
    keep = with_ended and state["history"]
    return [number for number, job in state["jobs"].items() if keep or job["state"] != "ended"]


def qselect(arguments):
    flags = dict(getopt.getopt(arguments, "N:t:u:x")[0])
    with server.table() as state:
        if state["down"]:
            return complain("down")
    if "-x" in flags and not state["history"]:
        return complain("no_history", id="")
    for number in listed(state, "-x" in flags):
        if flags.get("-N") in (None, state["jobs"][number]["name"]):
            print(full_id(number))
    return 0


def qdel(arguments):
    code = 0
    with server.table() as state:
        if state["down"]:
            return complain("down")
        for job_id in arguments:
            if not (job := known_job(state, job_id)):
                code = complain("qdel_unknown", id=job_id)
            elif job["state"] == "ended":
                code = complain("qdel_ended", id=job_id)
            else:
                server.cancel(job)
    return code
