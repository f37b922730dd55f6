"""Stand-ins for Cobalt's qsub, qstat and qdel, on a Cray whose nodes are numbered from 20."""

import getopt
import os
import re
import time

import server

UNREACHABLE = (
    "component error: Following exception occurred while trying to execute {}: "
    "[Errno 111] Connection refused\n"
)
REFUSALS = {
    "down": UNREACHABLE.format("system.validate_job"),
    "queue": "<Fault 1001: \"Queue '{queue}' does not exist\">",
    "walltime": "<Fault 1001: \"Walltime greater than the '{queue}' queue max walltime of "
    '{longest}\\n">',
    "limit": "<Fault 1001: \"The limit of {limit} jobs per user in the '{queue}' queue has been "
    'reached\\n">',
}
ENDINGS = {
    "exit": "task completed normally with an exit code of {code}; "
    "initiating job cleanup and removal",
    "walltime": "maximum execution time exceeded; initiating job termination",
    "cancel": "user delete requested with signal SIGTERM by user {user}",
    "unstarted": "user delete requested; removing job from the queue",
}
LONG_FLAGS = ["attrs=", "cwd=", "debuglog=", "dependencies=", "env=", "held", "jobname=", "mode="]


def log(number, job, text, stamped=True):
    stamp = time.strftime("%a %b %d %H:%M:%S %Y +0000 (UTC) ", time.gmtime()) if stamped else ""
    with open(f"{job['directory']}/{number}.cobaltlog", "a") as file:
        print(stamp + text, file=file)


def qsub(arguments):
    script = os.path.abspath(arguments[-1])
    if not os.access(script, os.X_OK):
        server.fail(1, f"command {script} is not executable")
    with open(script) as file:
        head = re.match(r"(?:#!.*\n((?:#COBALT .*\n)*))?", file.read())[1] or ""
    words = head.replace("#COBALT ", "").split() + arguments[:-1]
    try:
        pairs, _ = getopt.getopt(words, "A:e:hM:n:o:q:t:", LONG_FLAGS)
    except getopt.GetoptError as error:
        server.fail(2, f"Usage: qsub [options] <executable>\n\nqsub: error: {error}")
    flags = dict(pairs)
    if words.count("--attrs") > 1:
        server.fail(1, "Multiple --attrs options not supported.")
    for flag, name in (("-t", "time"), ("-n", "nodecount")):
        if flag not in flags:
            server.fail(1, f"'{name}' not provided")
    if int(flags["-n"]) > server.NODES:
        server.fail(1, "node count out of realistic range")
    named = re.search(r"location=([^:]+)", flags.get("--attrs", ""))
    job = {
        "name": flags.get("--jobname", "N/A"),
        "after_ok": re.findall(r"\d+", flags.get("--dependencies", "")),
        "queue": flags.get("-q", "default"),
        "state": "held" if flags.keys() & {"-h", "--held"} else "queued",
        "walltime": int(flags["-t"]) * 60,
        "nodes": int(flags["-n"]),
        "location": named[1] if named else f"20-{19 + int(flags['-n'])}".removesuffix("-20"),
        "script": script,
        "directory": flags.get("--cwd", os.getcwd()),
        "output": os.path.abspath(flags.get("-o", "job.output")),
    }
    with server.table() as state:
        if reason := server.refusal(state, job):
            longest = server.clock(server.MAX_WALLTIME.get(job["queue"], 0))
            server.fail(1, REFUSALS[reason].format(**job, limit=state["limit"], longest=longest))
        number = server.enqueue(state, job)
    log(number, job, f"Jobid: {number}\nqsub {' '.join(words)} {script}", stamped=False)
    log(number, job, f"submitted with cwd set to: {job['directory']}")
    server.watch(number, launch, record_ending)
    print(number)
    return 0


def launch(number, job):
    variables = {
        "COBALT_JOBID": number,
        "COBALT_PARTNAME": job["location"],
        "COBALT_PARTSIZE": str(job["nodes"]),
        "COBALT_STARTTIME": str(int(time.time())),
        "COBALT_ENDTIME": str(int(time.time()) + job["walltime"]),
    }
    for line in ("Environment:", *(f"{name}={value}" for name, value in variables.items())):
        log(number, job, line)
    return job["script"], job["directory"], job["output"], variables


def record_ending(number, job):
    time.sleep(0.3)  # the real log also gets its ending after the job has left qstat
    text = ENDINGS["unstarted" if job["code"] is None else job["ending"]]
    log(number, job, "Info: " + text.format(code=job["code"], user=server.USER))


def show_table(rows):
    widths = [max(len(str(cell)) for cell in column) + 2 for column in zip(*rows, strict=True)]
    lines = ["".join(f"{c!s:{w}}" for c, w in zip(row, widths, strict=True)) for row in rows]
    print(lines[0], "=" * sum(widths), *lines[1:], sep="\n")


def show_blocks(rows):
    header, width = rows[0], max(map(len, rows[0])) + 1
    for row in rows[1:]:
        print(f"{header[0]}: {row[0]}")
        for name, cell in zip(header[1:], row[1:], strict=True):
            print(f"    {name:{width}}: {cell}")
        print()


def describe(state, number, job):
    waiting = "maxrun_hold" if server.is_blocked(state, job) else "queued"
    return {
        "jobid": number,
        "jobname": job["name"],
        "user": server.USER,
        "walltime": server.clock(job["walltime"]),
        "nodes": job["nodes"],
        "queue": job["queue"],
        "state": {"queued": waiting, "held": "user_hold", "running": "running"}[job["state"]],
        "location": job["location"] if job["state"] == "running" else None,
    }


def qstat(arguments):
    if arguments == ["--version"]:
        print('version: "qstat.py " + $Revision: 406 $ + , Cobalt  + 1.0.0')
        return 0
    pairs, ids = getopt.getopt(arguments, "lQu:", ["header="])
    flags = dict(pairs)
    with server.table() as state:
        if state["down"]:
            server.fail(1, UNREACHABLE.format("queue-manager.get_jobs"))
    header = flags.get("--header", "JobID:User:WallTime:Nodes:State:Location").split(":")
    records = [
        describe(state, number, job)
        for number, job in state["jobs"].items()
        if job["state"] != "ended" and (number in ids or not ids)
    ]
    if "-Q" in flags:
        header = ["Name", "MaxTime", "MaxQueued", "TotalNodes", "State"]
        rest = {"maxqueued": state["limit"], "totalnodes": server.NODES, "state": "running"}
        records = [
            {"name": name, "maxtime": server.clock(longest), **rest}
            for name, longest in server.MAX_WALLTIME.items()
        ]
    if ids and not records:
        return 1
    rows = [header, *([record.get(name.lower(), "-") for name in header] for record in records)]
    (show_blocks if "-l" in flags else show_table)(rows)
    return 0


def qdel(arguments):
    with server.table() as state:
        if state["down"]:
            server.fail(1, UNREACHABLE.format("queue-manager.del_jobs"))
        live = [n for n, job in state["jobs"].items() if n in arguments and job["state"] != "ended"]
        for number in live:
            server.cancel(state["jobs"][number])
    if live:
        print("      Deleted Jobs")
        show_table([["JobID", "User"], *([number, server.USER] for number in live)])
    return 0
