unit_tests += {'pca': files('test_pca.c')}
