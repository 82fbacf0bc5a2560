sources += files('generator.c', 'neuron.c', 'simulate.c', 'train.c')
