/* The device's side of window_copy.c. Each group copies one window. */
KERNEL carry(GLOBAL u8 *buffer, GLOBAL u8 *hold, i64 at, i64 image_start, i64 list_at, i64 back) {
    GLOBAL const i64 *window = (GLOBAL const i64 *)(hold + list_at) + 3 * GROUP;
    GLOBAL u8 *place = buffer + (at + window[0]), *image = hold + (window[2] - image_start);
    GLOBAL u8 *from = back ? place : image, *to = back ? image : place;
    for (i64 i = LANE, bytes = window[1]; i < bytes; i += BLOCK) to[i] = from[i];
}
