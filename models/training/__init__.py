"""From observations to a model folder. docs/models/training.md is the manual.

inputs, buckets -> recordings    frames in a cache on disk
selection -> samples             which issue times are used, and the batches cut from them
losses -> fitting                the optimiser's loop, with its checkpoint
validation -> run                scores, calibration and the model folder
"""
