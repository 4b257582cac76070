/* How the reasons start for skips that are the target's doing, and not the machine's. Reports hold
 * reasons as text, so these never change. */
#ifndef SD_SKIP_REASONS_H
#define SD_SKIP_REASONS_H

#define SD_SKIP_DECLINED "declined"
#define SD_SKIP_BOTH_DECLINED "both targets declined it"
#define SD_SKIP_KNOWN_FAULT "it would repeat a known "
#define SD_SKIP_WHOLE_READ "it seems to read all of a giant operand"
#define SD_SKIP_WHOLE_UPLOAD "a wide buffer cannot be uploaded whole"
#define SD_SKIP_NO_DENSE_COPY "\"requires\" admits no small dense copy"

#endif
