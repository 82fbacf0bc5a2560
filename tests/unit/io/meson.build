unit_tests += {'caller_array': files('test_caller_array.c')}
unit_tests += {'text': files('test_text.c'), 'folder': files('test_folder.c')}
unit_tests += {'recording': files('test_recording.c')}
