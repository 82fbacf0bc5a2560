sources += files('generator.c', 'neuron.c', 'play.c', 'simulate.c', 'train.c')
