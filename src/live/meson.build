sources += files(
  'follow.c',
  'learn.c',
  'live.c',
  'review.c',
  'task.c',
)
