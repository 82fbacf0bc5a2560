sources += files('axes.c', 'nipals.c', 'pca.c', 'reduce.c', 'whiten.c')
