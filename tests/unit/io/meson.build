unit_tests += {'text': files('test_text.c'), 'folder': files('test_folder.c')}
