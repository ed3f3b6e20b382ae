"""Plot error against time: budgets.py LINES.csv FOLDER PICTURE.png, from what tabarena.py printed."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from tabarena import PEER

from outfold.support.plotting import canvas, png, use_style

FOUR_HOURS = 4 * 3600
PEERS = {PEER: "AutoGluon 1.4, 8 cores", "AutoGluon 1.5 (extreme, 4h)": "AutoGluon 1.5, GPU"}


@use_style()
def main(lines: str, folder: str, picture: str) -> None:
    runs = pd.read_csv(lines, names=["table", "seconds", "hidden"], usecols=range(3))
    published = pd.read_csv(Path(folder, "published.csv"), index_col="table")
    ratios = runs.pivot_table("hidden", "seconds", "table") / published[PEER]
    figure, (axes,) = canvas(width=7)
    axes.plot(ratios, color="0.8", linewidth=0.8)[0].set_label("Outfold on each table")
    axes.plot(np.exp(np.log(ratios).mean(axis=1)), marker="o", label="Outfold, 2 cores")
    for column, name in PEERS.items():
        ratio = np.exp(np.log(published[column] / published[PEER]).mean())
        (mark,) = axes.plot(FOUR_HOURS, ratio, "D", label=name)
        axes.axhline(ratio, color=mark.get_color(), linewidth=0.7, linestyle=":")
    axes.set(xscale="log", xlabel="time", ylabel="error over AutoGluon 1.4's")
    axes.set_xticks([*ratios.index, FOUR_HOURS], [*(f"{s} s" for s in ratios.index), "4 h"])
    axes.minorticks_off()
    axes.legend(loc="upper right")
    Path(picture).write_bytes(png(figure))


if __name__ == "__main__":
    main(*sys.argv[1:])
