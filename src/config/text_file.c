#include "config/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

// Returns an errno. It reads to the end and trusts no size, since the file may be a pipe.
static int read_all(int descriptor, struct buffer *content) {
    while (content->size <= TEXT_FILE_MAX_SIZE) {
        if (!buffer_reserve(content, 64 * KIB))
            return ENOMEM;
        ssize_t size = read(descriptor, content->data + content->size, 64 * KIB);
        if (size == 0)
            return 0;
        if (size < 0 && errno != EINTR)
            return errno;
        content->size += (size_t)MAX(size, 0);
    }
    return EFBIG;
}

static int read_path(const char *path, struct buffer *content) {
    // O_NONBLOCK only so that opening a pipe whose writer has gone does not wait for ever.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return errno;
    int error = fcntl(descriptor, F_SETFL, 0) == 0 ? read_all(descriptor, content) : errno;
    close(descriptor);
    return error;
}

// Windows PowerShell's `>` writes UTF-16. What does not convert is left as it is.
static slice convert_utf16(struct arena *arena, slice text) {
    size_t capacity = text.size * 2, room = capacity, left = text.size;
    char *converted = arena_allocate(arena, capacity), *to = converted, *from = (char *)text.data;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return text;
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    return left ? text : (slice){converted, capacity - room};
}

// Byte order marks go wherever they are, since `cat` leaves them in the middle.
static slice clean(struct arena *arena, slice text) {
    char *cleaned = arena_allocate(arena, text.size + 1);
    size_t size = 0;
    while (text.size) {
        if (slice_starts_with(text, SLICE("\xef\xbb\xbf"))) {
            text = slice_skip(text, 3);
            continue;
        }
        cleaned[size++] = (char)(text.data[0] == '\r' ? '\n' : text.data[0]);
        text = slice_skip(text, slice_starts_with(text, SLICE("\r\n")) ? 2 : 1);
    }
    return (slice){cleaned, size};
}

const char *text_file_read(struct arena *arena, struct buffer *content, const char *path,
                           slice *text) {
    buffer_clear(content);
    int error = read_path(path, content);
    if (error == ENOMEM)
        arena_fail(arena);
    if (error == EFBIG)
        return "it is larger than 16 MiB";
    if (error)
        return strerror_r(error, arena_allocate(arena, 128), 128);

    slice raw = buffer_slice(content);
    if (slice_starts_with(raw, SLICE("\xff\xfe")) || slice_starts_with(raw, SLICE("\xfe\xff")))
        raw = convert_utf16(arena, raw);
    if (memchr(raw.data, '\0', raw.size))
        return "it is not text; save it as UTF-8";
    *text = clean(arena, raw);
    return NULL;
}
