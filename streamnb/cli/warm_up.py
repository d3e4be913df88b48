"""`python -m streamnb.cli.warm_up` compiles every kernel, so that no command has to."""

from streamnb.model.forking import allow_forks
from streamnb.model.warm_up import warm_up_every_kind
from streamnb.records.packing.warm_up import warm_up_packing


def warm_up_everything() -> None:
    warm_up_every_kind()
    warm_up_packing()


if __name__ == "__main__":
    allow_forks()
    warm_up_everything()
