#include "http_checks.h"

#define POST(lines) TEXT("POST / HTTP/1.1\r\nHost: h\r\n" lines "\r\n\r\n")

static void assert_every_split_gives(struct text bytes, enum fault fault)
{
    for (size_t step = 1; step <= bytes.length; step += 1 + step / 16) {
        struct decoding decoded = rig_decode_chunks(bytes, step);
        assert_fault(decoded.fault, fault, text_first(bytes, 40));
        ck_assert(decoder_is_done(&decoded.decoder) == (fault == FAULT_NONE));
        rig_free_decoding(&decoded);
    }
}

START_TEST(ambiguous_framing_is_refused)
{
    const struct text heads[] = {POST("Content-Length: 1\r\nContent-Length: 1"),
                                 POST("Content-Length: 1, 1"),
                                 POST("Content-Length:"),
                                 POST("Content-Length: 9223372036854775808"),
                                 POST("Content-Length: 0\r\nTransfer-Encoding: chunked"),
                                 POST("Transfer-Encoding: chunked, gzip"),
                                 POST("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"),
                                 POST("Transfer-Encoding:"),
                                 TEXT("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n")};
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        assert_head_gives(heads[i], FAULT_BAD_LENGTH);
    assert_head_gives(POST("Transfer-Encoding: gzip, chunked"), FAULT_UNKNOWN_CODING);
}
END_TEST

START_TEST(a_declared_body_leaves_the_next_request_alone)
{
    struct parsed_request parsed = rig_parse_request(POST("Content-Length: 5"));
    decoder_skip(&parsed.decoder, 2);
    char bytes[] = "cdeGET";
    struct decoded piece = decoder_run(&parsed.decoder, bytes, strlen(bytes));
    assert_text(piece.data, "cde");
    ck_assert(piece.used == 3 && decoder_is_done(&parsed.decoder));
    rig_free_request(&parsed);
}
END_TEST

START_TEST(every_split_of_a_chunked_decoder_runs_alike)
{
    struct text bytes = TEXT("003\r\na\r\n\r\nA ; x=\"y\"\r\n0123456789\r\n0\r\nSum:  1 \r\n"
                             "Host: h\r\nContent-Length: 1\r\nRetryd-Stop: budget\r\n\r\nGET");
    for (size_t step = 1; step <= bytes.length; step++) {
        struct decoding decoded = rig_decode_chunks(bytes, step);
        ck_assert(decoder_is_done(&decoded.decoder));
        assert_text(buffer_text(&decoded.data), "a\r\n0123456789");
        assert_text(buffer_text(&decoded.decoder.trailers), "Sum: 1\r\n");
        assert_text(text_after(bytes, decoded.used), "GET");
        rig_free_decoding(&decoded);
    }
}
END_TEST

START_TEST(malformed_chunks_are_refused_however_they_arrive)
{
    const struct text bodies[] = {TEXT("\r\n"),
                                  TEXT(" 1\r\n"),
                                  TEXT("-1\r\n"),
                                  TEXT("0x1\r\n"),
                                  TEXT("1\n"),
                                  TEXT("1;a\rb\r\n"),
                                  TEXT("1;\0\r\n"),
                                  TEXT("8000000000000000\r\n"),
                                  TEXT("1\r\nab"),
                                  TEXT("1\r\na\n"),
                                  TEXT("1\r\na\rx"),
                                  TEXT("0\r\n\n"),
                                  TEXT("0\r\nA\r\n\r\n"),
                                  TEXT("0\r\nA: \0\r\n\r\n"),
                                  TEXT("0\r\nA: 1\r\n 2\r\n\r\n")};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        assert_every_split_gives(bodies[i], FAULT_BAD_CHUNK);
}
END_TEST

START_TEST(chunk_lines_and_trailers_end_at_their_limits)
{
    for (int excess = 0; excess <= 1; excess++) {
        struct buffer line = {}, trailers = {};
        buffer_printf(&line, "0;%*s\r\n\r\n", 4096 - 4 + excess, "x");
        assert_every_split_gives(buffer_text(&line), excess ? FAULT_BAD_CHUNK : FAULT_NONE);
        buffer_printf(&trailers, "0\r\nA:%*s\r\n\r\n", RIG_MAX_HEAD - 6 + excess, "x");
        assert_every_split_gives(buffer_text(&trailers), excess ? FAULT_HEAD_SIZE : FAULT_NONE);
        buffer_free(&line);
        buffer_free(&trailers);
    }
}
END_TEST

SUITE("http_body", ambiguous_framing_is_refused, a_declared_body_leaves_the_next_request_alone,
      every_split_of_a_chunked_decoder_runs_alike, malformed_chunks_are_refused_however_they_arrive,
      chunk_lines_and_trailers_end_at_their_limits)
