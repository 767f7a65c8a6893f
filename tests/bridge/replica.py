"""One of the two processes of the DistributedDataParallel test: ``replica FOLDER RANK``."""

import os
import sys
from pathlib import Path

from tests.bridge.test_training import images, network, torch

if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    meeting = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(network())
    torch.manual_seed(rank)
    model(images()).square().sum().backward()
    torch.save([p.grad for p in model.parameters()], folder / f"{rank}.pt")
    del model  # it holds gloo's threads, which abort the process if they outlive Python
    torch.distributed.destroy_process_group()
