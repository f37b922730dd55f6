"""Stand-ins for nvidia-smi, rocm-smi and xpu-smi, which print what their manuals describe."""

UUIDS = [f"GPU-{digit * 8}-1111-2222-3333-444444444444" for digit in "abcd"]
MIG_UUIDS = [f"MIG-{digit * 8}-5555-6666-7777-888888888888" for digit in "ef"]

# GPU 0 works, 1 idles, 2 is too old to say, and 3 is split into MIG instances.
_NVIDIA = f"""\
case $1 in
  --query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,power.draw,name) cat <<END
0, {UUIDS[0]}, 87, 30000, 40960, 251.37, NVIDIA A100-SXM4-40GB
1, {UUIDS[1]}, 0, 4, 40960, 52.10, NVIDIA A100-SXM4-40GB
2, {UUIDS[2]}, [Not Supported], 100, 2048, [N/A], GeForce GTX 680
3, {UUIDS[3]}, [N/A], [Insufficient Permissions], [N/A], 90.00, NVIDIA A100-SXM4-40GB
END
  ;;
  --query-compute-apps=pid,gpu_uuid,used_memory)
    echo "1, {UUIDS[3]}, 9000"
    cat "$(dirname "$0")/apps" 2>/dev/null ;;
  -L) cat <<END
GPU 0: NVIDIA A100-SXM4-40GB (UUID: {UUIDS[0]})
GPU 1: NVIDIA A100-SXM4-40GB (UUID: {UUIDS[1]})
GPU 2: GeForce GTX 680 (UUID: {UUIDS[2]})
GPU 3: NVIDIA A100-SXM4-40GB (UUID: {UUIDS[3]})
  MIG 3g.20gb     Device  0: (UUID: {MIG_UUIDS[0]})
  MIG 1g.5gb      Device  1: (UUID: {MIG_UUIDS[1]})
END
  ;;
  *) echo "Invalid combination of input arguments."; exit 2 ;;
esac
"""
_ROCM = """\
cat <<END
WARNING: AMD GPU device(s) is/are in a low-power state. Check power control/runtime_status

device,Unique ID,Average Graphics Package Power (W),GPU use (%),VRAM Total Memory (B),\
VRAM Total Used Memory (B),Card Series,Card Model,Card Vendor
card0,0x1a2b,91.0,0,68702699520,10485760,AMD Instinct MI250X,0x740c,Advanced Micro Devices Inc.
card1,0x3c4d,N/A,64,68702699520,2147483648,AMD Instinct MI250X,0x740c,Advanced Micro Devices Inc.
card2,0x5e6f,300.0,99,68702699520,4294967296,AMD Instinct MI250X,0x740c,Advanced Micro Devices Inc.

END
"""
_XPU = """\
cat <<END
Timestamp, DeviceId, GPU Utilization (%), GPU Power (W), GPU Memory Used (MiB)
06:14:46.000,    0,  N/A, 280.50,  N/A
06:14:46.000,    1, 45.20, 310.25, 4096.00
END
"""
SCRIPTS = {
    "nvidia": _NVIDIA,
    "rocm": _ROCM,
    "xpu": _XPU,
    "hung": "sleep 600\n",
    "driverless": "echo NVIDIA-SMI has failed because it could not reach the driver.; exit 9\n",
}


def script(behaviour):
    return f"#!/bin/sh\n{SCRIPTS[behaviour]}"


def install(directory, **behaviours):
    """install(bin, nvidia="hung") writes bin/nvidia-smi."""
    directory.mkdir(exist_ok=True)
    for vendor, behaviour in behaviours.items():
        (directory / f"{vendor}-smi").write_text(script(behaviour))
        (directory / f"{vendor}-smi").chmod(0o755)
    return directory
