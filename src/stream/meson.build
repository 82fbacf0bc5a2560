sources += files(
  'batch.c',
  'decode_binary.c',
  'decode_raw.c',
  'decode_text.c',
  'given_groups.c',
  'groups.c',
  'journal.c',
  'listener.c',
  'stream.c',
)
