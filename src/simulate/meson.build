sources += files('generator.c', 'neuron.c', 'play.c', 'simulate.c', 'trace.c', 'train.c')
