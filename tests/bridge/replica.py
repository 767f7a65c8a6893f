"""One of the two processes of the DDP and FSDP test: ``replica FOLDER RANK``."""

import os
import sys
from pathlib import Path

from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from tests.bridge.test_training import Scaled, images, torch

if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    meeting = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(Scaled())
    torch.manual_seed(rank)
    model(images()).square().sum().backward()
    torch.save([p.grad for p in model.parameters()], folder / f"ddp{rank}.pt")

    model = fully_shard(Scaled(), mesh=init_device_mesh("cpu", (2,)), reshard_after_forward=True)
    model.set_force_sum_reduction_for_comms(True)  # asked for a mean, PyTorch 2.8's gloo sums
    for _ in range(2):
        model.zero_grad()
        torch.manual_seed(rank)
        model(images()).square().sum().backward()
    torch.save([p.grad.full_tensor() for p in model.parameters()], folder / f"fsdp{rank}.pt")
    del model  # it holds gloo's threads, which abort the process if they outlive Python
    torch.distributed.destroy_process_group()
