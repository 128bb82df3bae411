"""Has one release of onnxruntime run every file in a folder: `python run_onnx.py FOLDER`.

Beside each NAME.onnx stand its inputs, in NAME.npz. Its outputs go to NAME.out.npz.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

if __name__ == "__main__":
    for file in Path(sys.argv[1]).glob("*.onnx"):
        session = onnxruntime.InferenceSession(file)
        values = session.run(None, dict(np.load(file.with_suffix(".npz"))))
        names = [output.name for output in session.get_outputs()]
        np.savez(file.with_suffix(".out.npz"), **dict(zip(names, values, strict=True)))
