name: kabre
description: A dated example of Torque with Horovod, from Kabré around 2019. Kabré now runs Slurm, with SSH on port 22022, so use the slurm preset there.
host:  # the login host
scheduler: torque
options:
  gpu_resource: ppn  # on the GPU nodes, ppn also stands for the GPUs
queues:
  - name: FILL-IN-gpu  # the queue of nodes such as tule-01.cnca
    is_default: true
    max_cpus_per_node: 4
    max_gpus_per_node: 4
  - name: FILL-IN-cpu  # the queue of nodes such as zarate-1a.cnca
    default_ranks_per_node: 64
    max_cpus_per_node: 64
    max_gpus_per_node: 0
environments:
  - name: horovod-gpu
    is_default: true
    modules:
      - cuda/10.1.105
      - cudnn-9/7.0.4
      - intelpython/3.5
      - hdf5/1.10.0-patch1
      - openmpi/4.0.1
      - gcc/7.2.0
    launcher_args:
      # No -H: the scheduler supplies the hosts.
      mpirun: &flags >-
        -bind-to none -map-by slot -x HOROVOD_MPI_THREADS_DISABLE=1 -x NCCL_DEBUG=INFO
        -x LD_LIBRARY_PATH -x PATH -mca pml ob1 -mca btl ^openib
  - name: horovod-cpu
    modules:
      - intelpython/3.5
      - hdf5/1.10.0-patch1
      - openmpi/4.0.1
    launcher_args:
      mpirun: *flags
