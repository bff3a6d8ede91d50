"""What surrounds the `rainfront` network, which forecasts probabilities in one pass.

evidence    the past and its extrapolations, as the fields that the network reads
context     what else it is told: the cell size, the step, and any further channels
events      what its outputs are the probabilities of, and the amounts that follow from them
case        all of these for one forecast; training and serving share it
forecast    from its outputs to the rates and probabilities that are served
"""
