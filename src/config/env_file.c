#include "config/env_file.h"

#include <ctype.h>

// No variable has a word this long, and no provider's key is shorter.
enum {
    SHORTEST_KEY_LIKE_WORD = 24
};

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static slice skip_blanks(slice text) {
    while (text.size && is_blank(text.data[0]))
        text = slice_skip(text, 1);
    return text;
}

static bool is_end_of_line(slice text) {
    text = skip_blanks(text);
    return text.size == 0 || text.data[0] == '\n' || text.data[0] == '#';
}

static void skip_line(struct env_reader *reader) {
    slice_cut(&reader->rest, '\n');
    reader->lines_read++;
}

// Moves to the first character of the next line that says something.
static bool start_entry(struct env_reader *reader, struct env_entry *entry) {
    while (reader->rest.size && is_end_of_line(reader->rest))
        skip_line(reader);
    reader->rest = skip_blanks(reader->rest);
    *entry = (struct env_entry){.line = reader->lines_read + 1};
    return reader->rest.size > 0;
}

// strchr alone would find a NUL byte in any set.
static bool is_one_of(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static slice take_name(slice *text) {
    size_t size = 0;
    while (size < text->size &&
           (isalnum((unsigned char)text->data[size]) || is_one_of(text->data[size], "_.-")))
        size++;
    slice name = slice_take(*text, size);
    *text = slice_skip(*text, size);
    return name;
}

static slice unquoted_value(slice text) {
    slice line = slice_cut(&text, '\n');
    for (size_t i = 1; i < line.size; i++)
        if (line.data[i] == '#' && is_blank(line.data[i - 1]))
            return slice_trim(slice_take(line, i));
    return slice_trim(line);
}

// The offset of the quote that matches the first character, or the size of the text.
static size_t closing_quote(slice text) {
    size_t at = 1;
    while (at < text.size && text.data[at] != text.data[0])
        at += text.data[0] == '"' && text.data[at] == '\\' ? 2 : 1;
    return MIN(at, text.size);
}

// A quote that does not close at the end of a line is a slip, and must not swallow the next lines.
static void read_value(struct env_reader *reader, struct env_entry *entry) {
    slice text = skip_blanks(reader->rest);
    if (text.size == 0 || !is_one_of(text.data[0], "\"'`")) {
        entry->value = unquoted_value(reader->rest);
        return;
    }
    size_t end = closing_quote(text);
    if (end == text.size || !is_end_of_line(slice_skip(text, end + 1))) {
        entry->fault = "has a quote that is not closed, or text after the closing one";
        return;
    }
    entry->quote = text.data[0];
    entry->value = slice_skip(slice_take(text, end), 1);
    for (size_t i = 0; i < end; i++)
        reader->lines_read += text.data[i] == '\n';
    reader->rest = slice_skip(text, end);
}

// A base64 key on a line of its own ends in '=', and so reads as a name with no value.
static bool is_padded_key(const struct env_entry *entry) {
    if (entry->value.size && !slice_equals(entry->value, SLICE("=")))
        return false;
    for (slice words = entry->name; words.size;)
        if (slice_cut(&words, '_').size >= SHORTEST_KEY_LIKE_WORD)
            return true;
    return false;
}

bool env_read_assignment(struct env_reader *reader, struct env_entry *entry) {
    if (!start_entry(reader, entry))
        return false;
    entry->name = take_name(&reader->rest);
    reader->rest = skip_blanks(reader->rest);
    if (slice_equals(entry->name, SLICE("export"))) {
        entry->name = take_name(&reader->rest);
        reader->rest = skip_blanks(reader->rest);
    }
    bool assigns = entry->name.size && slice_starts_with(reader->rest, SLICE("="));
    if (assigns) {
        reader->rest = slice_skip(reader->rest, 1);
        read_value(reader, entry);
    }
    if (!assigns || is_padded_key(entry))
        *entry =
            (struct env_entry){entry->line, entry->name, .fault = "is not in the form NAME=value"};
    skip_line(reader);
    return true;
}

bool env_read_value(struct env_reader *reader, struct env_entry *entry) {
    if (!start_entry(reader, entry))
        return false;
    // One line at a time, so that two stray quotes cannot hide the keys between them.
    read_value(&(struct env_reader){.rest = slice_cut(&reader->rest, '\n')}, entry);
    reader->lines_read++;
    return true;
}

size_t env_unescape(const struct env_entry *entry, char *out) {
    size_t size = 0;
    for (slice rest = entry->value; rest.size; rest = slice_skip(rest, 1)) {
        static const char ESCAPED[] = "nrt\"\\$", MEANT[] = "\n\r\t\"\\$";
        bool escapes = entry->quote == '"' && rest.size > 1 && rest.data[0] == '\\';
        const char *known = escapes ? memchr(ESCAPED, rest.data[1], sizeof ESCAPED - 1) : NULL;
        out[size++] = *(known ? &MEANT[known - ESCAPED] : rest.data);
        rest = slice_skip(rest, known ? 1 : 0);
    }
    return size;
}
