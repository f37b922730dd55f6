"""Train a small PyTorch network with Horovod. Each rank has its own shard of synthetic data.

Nothing here is specific to qboard, which finds the event files and the printed losses by itself.
"""

import argparse

import horovod.torch as hvd
import torch
from torch.utils.tensorboard import SummaryWriter

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.05)
parser.add_argument("--steps", type=int, default=200)
args = parser.parse_args()

hvd.init()
print(f"rank {hvd.rank()} of {hvd.size()}")
torch.set_num_threads(1)
device = torch.device("cuda", hvd.local_rank()) if torch.cuda.is_available() else "cpu"

# Every shard follows the same rule, over a different part of its range.
torch.manual_seed(hvd.rank())
x = (torch.randn(2048, 8) + hvd.rank() / hvd.size()).to(device)
y = x[:, :4].sum(dim=1, keepdim=True) + torch.sin(x[:, 4:5]) + 0.1 * torch.randn_like(x[:, :1])

model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
model.to(device)
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
optimizer = hvd.DistributedOptimizer(
    torch.optim.SGD(model.parameters(), lr=args.lr), named_parameters=model.named_parameters()
)

with SummaryWriter("logs", flush_secs=5) as writer:
    for step in range(1, args.steps + 1):
        batch = torch.randint(len(x), (64,))
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(x[batch]), y[batch])
        loss.backward()
        optimizer.step()

        mean = hvd.allreduce(loss.detach(), name="loss")
        writer.add_scalar("loss", loss.item(), step)
        writer.add_scalar("mean_loss", mean.item(), step)
        if step % 10 == 0:
            print(f"step {step} loss={loss.item():.4f} mean_loss={mean.item():.4f}")
            writer.add_histogram("first_layer", model[0].weight, step)
