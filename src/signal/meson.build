sources += files(
  'layout.c',
  'survey.c',
)
