package io.verbena.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.messaging.Endpoint;
import io.verbena.testing.ByteMutator;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ShuffleProtocolTest {
    private static final ShuffleProtocol.BlockRequest REQUEST =
            new ShuffleProtocol.BlockRequest(List.of(new ShuffleBlock(7, 8, 9, 11)), 1L << 32, 2);

    private static byte[] bytes(String hex) {
        return HexFormat.of().parseHex(hex.replace(" ", ""));
    }

    @Test
    void aRequestIsLaidOutAsDocumented() throws IOException {
        byte[] expected = bytes("01 01 0001 00000002 0000000100000000 00000007 0000000000000008 00000009 0000000b");

        assertThat(REQUEST.toBytes()).isEqualTo(expected);
        assertThat(ShuffleProtocol.BlockRequest.parse(expected)).isEqualTo(REQUEST);
    }

    @Test
    void aReplyIsLaidOutAsDocumented() throws IOException {
        byte[] expected = bytes("01 02 0001 0000000200000000 abcd");
        ByteBuffer written = ByteBuffer.allocate(expected.length);
        ShuffleProtocol.beginReply(written, new long[] {2L << 32});

        assertThat(written.put(bytes("abcd")).array()).isEqualTo(expected);
        assertThat(REQUEST.parseReplySizes(MemorySegment.ofArray(expected))).containsExactly(2L << 32);
    }

    @Test
    void aRefusalCarriesItsReason() {
        assertThat(ShuffleProtocol.refusal("no")).isEqualTo(bytes("01 03 0000 6e6f"));
        assertThatThrownBy(() -> REQUEST.parseReplySizes(MemorySegment.ofArray(ShuffleProtocol.refusal("no"))))
                .isInstanceOf(ShuffleProtocol.RefusedException.class)
                .hasMessage("no");
    }

    @Test
    void theLargestRequestIsASmallMessageAndItsReplyFits() {
        var largest = new ShuffleProtocol.BlockRequest(
                Collections.nCopies(ShuffleProtocol.MAX_BLOCKS, new ShuffleBlock(0, 0, 0, 1)),
                0,
                ShuffleProtocol.MAX_CHUNK_BYTES);

        assertThat(largest.toBytes()).hasSizeLessThanOrEqualTo(Endpoint.EAGER_BYTES);
        assertThat(largest.payloadOffset() + largest.limit()).isLessThanOrEqualTo(ShuffleProtocol.MAX_MESSAGE_BYTES);
    }

    @ParameterizedTest
    @CsvSource({
        "01 01 00, is cut short",
        "02 01 0000 00000000 0000000000000000, another version",
        "01 02 0000 00000000 0000000000000000, is no request",
        "01 01 0001 00000000 0000000000000000, wrong length",
        "01 01 0000 00100000 0000000000000000, impossible range",
        "01 01 0000 ffffffff 0000000000000000, impossible range",
        "01 01 0000 00000000 ffffffffffffffff, impossible range",
        "01 01 0001 00000000 0000000000000000 00000000 0000000000000000 00000002 00000002, names no partition"
    })
    void aBadRequestIsNamed(String hex, String complaint) {
        assertThatThrownBy(() -> ShuffleProtocol.BlockRequest.parse(bytes(hex)))
                .isInstanceOf(ProtocolException.class)
                .hasMessageContaining(complaint);
    }

    @ParameterizedTest
    @CsvSource({
        "02 02 0001 0000000200000000 abcd, another version",
        "01 02 0002 0000000200000000 abcd, no reply to its request",
        "01 02 0001 00000002, is cut short",
        "01 02 0001 0000000200000000 ab, wrong length",
        "01 02 0001 0000000200000000 abcdef, wrong length",
        "01 02 0001 ffffffffffffffff abcd, impossible size",
        "01 02 0001 0000000000000005 abcd, beyond its blocks"
    })
    void aBadReplyIsNamed(String hex, String complaint) {
        assertThatThrownBy(() -> REQUEST.parseReplySizes(MemorySegment.ofArray(bytes(hex))))
                .isInstanceOf(ProtocolException.class)
                .hasMessageContaining(complaint);
    }

    @Test
    void aRefusalCannotForgeALineOfALog() {
        assertThatThrownBy(() ->
                        REQUEST.parseReplySizes(MemorySegment.ofArray(ShuffleProtocol.refusal("no\nERROR\u2028"))))
                .hasMessage("no?ERROR?");
    }

    @Test
    void damagedMessagesAreReadOrRefused() {
        int refused = 0;
        for (int seed = 0; seed < 10_000; seed++) {
            try {
                if (seed % 2 == 0)
                    assertThat(ShuffleProtocol.BlockRequest.parse(ByteMutator.mutate(REQUEST.toBytes(), seed))
                                    .limit())
                            .isBetween(0, ShuffleProtocol.MAX_CHUNK_BYTES);
                else
                    assertThat(REQUEST.parseReplySizes(MemorySegment.ofArray(
                                    ByteMutator.mutate(bytes("01 02 0001 0000000200000000 abcd"), seed)))[0])
                            .isNotNegative();
            } catch (IOException _) {
                refused++;
            }
        }

        assertThat(refused).isBetween(1, 9_999);
    }
}
