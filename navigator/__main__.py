"""The `etwnav` command, and `python -m navigator`."""

import gc


def main() -> None:
    # Imports make many objects and no garbage, and collecting among them takes a quarter of the start-up.
    gc.disable()
    from navigator import cli
    from navigator.base.heap import share_one_heap

    gc.freeze()
    gc.enable()
    share_one_heap()
    cli.main()


if __name__ == "__main__":
    main()
