#include "net/message.h"

#include <stdalign.h>

static int on_head_end(llhttp_t *parser) {
    // An offer to change protocols is declined by ignoring it.
    parser->upgrade = 0;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size) {
    struct unparsed *decoded = &CONTAINER_OF(parser, struct message, parser)->decoded;
    if (decoded->size == 0)
        decoded->data += bytes - decoded->data; // the first piece stays where it is
    else
        memmove(decoded->data + decoded->size, bytes, size);
    decoded->size += size;
    return HPE_OK;
}

static int on_message_end(llhttp_t *parser) {
    (void)parser;
    return HPE_PAUSED;
}

void message_begin(struct message *message, llhttp_type_t type) {
    static const llhttp_settings_t settings = {
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_message_end,
    };
    llhttp_init(&message->parser, type, &settings);
}

void message_free_head(struct message *message) {
    buffer_free(&message->head);
    message->first_line = (slice){0};
    message->headers = (struct headers){0};
}

static enum message_step refuse(struct message *message, enum message_step step,
                                const char *problem) {
    message->problem = problem;
    return step;
}

// Parses at most `limit` bytes, and stops early at the end of the head or of the message.
static enum message_step parse(struct message *message, struct unparsed *input, size_t limit) {
    llhttp_t *parser = &message->parser;
    size_t size = MIN(input->size, limit);
    llhttp_errno_t error = llhttp_execute(parser, input->data, size);
    if (error == HPE_PAUSED) {
        size = (size_t)(llhttp_get_error_pos(parser) - input->data);
        llhttp_resume(parser);
    }
    input->data += size;
    input->size -= size;
    if (error == HPE_OK)
        return MESSAGE_INCOMPLETE;
    if (error == HPE_PAUSED)
        return MESSAGE_DONE;
    return refuse(message, MESSAGE_MALFORMED, llhttp_get_error_reason(parser));
}

// False unless the line's only CR is the one before its LF.
static bool cut_line(slice *rest, slice *line) {
    *line = slice_cut(rest, '\n');
    if (line->size == 0)
        return false;
    line->size--;
    return memchr(line->data, '\r', line->size + 1) == line->data + line->size;
}

static slice without_leading_blank_lines(slice text) {
    while (slice_starts_with(text, SLICE("\r\n")))
        text = slice_skip(text, 2);
    return text;
}

static size_t count_lines(slice text) {
    size_t count = 0;
    for (; text.size; count++)
        slice_cut(&text, '\n');
    return count;
}

// Returns a problem, or NULL.
static const char *read_header(slice line, struct header *header) {
    if (line.data[0] == ' ' || line.data[0] == '\t')
        return "A header is folded over two lines";
    header->name = slice_cut(&line, ':');
    header->value = slice_trim(line);
    char *name = (char *)header->name.data; // it lies in our own copy of the head
    for (size_t i = 0; i < header->name.size; i++) {
        if ((unsigned char)name[i] <= ' ')
            return "A header's name holds a space";
        name[i] = ascii_lower(name[i]);
    }
    return NULL;
}

// Returns a problem, or NULL.
static const char *read_lines(struct message *message, slice text, struct header *items) {
    static const char bare_ending[] = "A line ends in a bare CR or LF";
    message->headers.items = items;
    slice line;
    if (!cut_line(&text, &line))
        return bare_ending;
    while (cut_line(&text, &line)) {
        if (line.size == 0)
            return text.size ? bare_ending : NULL;
        const char *problem = read_header(line, &items[message->headers.count++]);
        if (problem)
            return problem;
    }
    return bare_ending;
}

static const char *check_framing(const struct message *message) {
    const llhttp_t *parser = &message->parser;
    if (parser->http_major != 1)
        return "Only HTTP/1.1 and HTTP/1.0 are spoken";
    if (!(parser->flags & F_TRANSFER_ENCODING))
        return NULL;
    slice coding = headers_find(message->headers, SLICE("transfer-encoding"));
    if (!slice_equals_nocase(coding, SLICE("chunked")) || !message_is_chunked(message))
        return "The only Transfer-Encoding that is understood is chunked";
    return NULL;
}

static enum message_step index_head(struct message *message, size_t max_headers) {
    struct buffer *head = &message->head;
    size_t lines = count_lines(without_leading_blank_lines(buffer_slice(head)));
    if (lines > max_headers + 2) // the first line and the blank one
        return refuse(message, MESSAGE_TOO_LARGE, "There are too many headers");
    size_t padding = -head->size % alignof(struct header);
    if (!buffer_reserve(head, padding + lines * sizeof(struct header)))
        return refuse(message, MESSAGE_NO_MEMORY, "Out of memory");
    void *items = head->data + head->size + padding;
    const char *problem =
        read_lines(message, without_leading_blank_lines(buffer_slice(head)), items);
    if (!problem)
        problem = check_framing(message);
    message->keeps_alive = llhttp_should_keep_alive(&message->parser);
    return problem ? refuse(message, MESSAGE_MALFORMED, problem) : MESSAGE_DONE;
}

enum message_step message_read_head(struct message *message, struct unparsed *input,
                                    size_t max_bytes, size_t max_headers) {
    struct buffer *head = &message->head;
    const char *start = input->data;
    enum message_step step = parse(message, input, max_bytes - head->size);
    buffer_append(head, (slice){start, (size_t)(input->data - start)});
    if (head->failed)
        return refuse(message, MESSAGE_NO_MEMORY, "Out of memory");
    if (step == MESSAGE_INCOMPLETE && head->size < max_bytes)
        return step;
    if (step == MESSAGE_INCOMPLETE)
        step = refuse(message, MESSAGE_TOO_LARGE, "The head is too large");
    else if (step == MESSAGE_DONE)
        step = index_head(message, max_headers);
    if (step != MESSAGE_DONE)
        message->headers = (struct headers){0};
    slice text = without_leading_blank_lines(buffer_slice(head));
    message->first_line = slice_cut(&text, '\r');
    return step;
}

enum message_step message_read_body(struct message *message, struct unparsed *input, slice *data) {
    message->decoded = (struct unparsed){input->data, 0};
    enum message_step step = parse(message, input, SIZE_MAX);
    *data = (slice){message->decoded.data, message->decoded.size};
    return step;
}
