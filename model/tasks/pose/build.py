"""From a user's data and choices to a pose model's run."""

from cbof.model.data.faults import together
from cbof.model.data.layouts import Dataset, read_data
from cbof.model.data.splits import train_and_val, with_more
from cbof.model.data.store import FaceStore
from cbof.model.networks.crop_nets import PoseNet
from cbof.model.tasks.crops.build import crop_network
from cbof.model.tasks.crops.config import CropConfig
from cbof.model.tasks.crops.negatives import Negatives
from cbof.model.tasks.pose.task import PoseTask
from cbof.model.training.batches import Batches
from cbof.model.training.cluster import Cluster
from cbof.model.training.start import FINE_TUNING_RATE, RATE, credits, settings, starting_checkpoint
from cbof.model.training.trainer import Trainer

_SMALLEST_IN_A_SCENE = 16  # pixels


def pose_trainer(config: CropConfig, data: Dataset, cluster: Cluster) -> Trainer:
    start, negatives = starting_checkpoint(config, "pose"), Negatives(config, of_heads=False)
    network = crop_network(PoseNet, config, start)
    train, val = train_and_val(data.faces, config.data)
    more = {path: read_data(path, "pose", (), config.angles).faces for path in config.also or ()}
    train = with_more(train, val, more)[0]
    chosen = settings(
        config,
        [*train, *negatives.scenes],
        val,
        config.resolutions or (start.metadata.resolutions if start else (32, 48, 64)),
        network.arguments,
        epochs=20 if start else 60,
        batch=96,
        learning_rate=FINE_TUNING_RATE if start else RATE,
    )
    batches = Batches(len(train), chosen.resolutions, chosen.batch, config.seed, cluster)
    stores = together(lambda: FaceStore(train), lambda: FaceStore(val))
    task = PoseTask(*stores, batches, *negatives.decoded(_SMALLEST_IN_A_SCENE))
    if not start and config.codebook_init != "random":
        task.fit_codewords(network, config.seed)
    return Trainer(task, network, chosen, config.out, credits(config, start), cluster)
