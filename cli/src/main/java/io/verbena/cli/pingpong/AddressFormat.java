package io.verbena.cli.pingpong;

import io.verbena.base.Gid;
import io.verbena.cli.support.CommandFailure;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The two formats in which ping-pong programs tell each other their addresses over TCP. */
enum AddressFormat {
    /** {@code LLLL:QQQQQQ:PPPPPP:GID} in hex, and a NUL. The PSN is the first that the sender will send. */
    RDMA_CORE("rdma-core") {
        @Override
        byte[] encode(PingPongAddress own) {
            String gid = HexFormat.of().formatHex(own.gid.toBytes());
            return "%04x:%06x:%06x:%s\0"
                    .formatted(own.lid, own.queuePair, own.psn, gid)
                    .getBytes(StandardCharsets.US_ASCII);
        }

        @Override
        PingPongAddress decode(DataInputStream input) throws IOException {
            byte[] record = new byte[RDMA_CORE_BYTES];
            for (int i = 0; i < record.length; i++) {
                record[i] = input.readByte();
                // A record in another format may be shorter, so fail at the first wrong byte and do not wait for more.
                if (i < record.length - 1 && record[i] != ':' && !HexFormat.isHexDigit(record[i])) throw wrongFormat();
            }
            Matcher fields = RDMA_CORE_RECORD.matcher(new String(record, StandardCharsets.US_ASCII));
            if (!fields.matches()) throw wrongFormat();
            return new PingPongAddress(
                    HexFormat.fromHexDigits(fields.group(1)),
                    HexFormat.fromHexDigits(fields.group(2)),
                    HexFormat.fromHexDigits(fields.group(3)),
                    Gid.fromBytes(HexFormat.of().parseHex(fields.group(4))));
        }
    },

    /** An 8-byte length, three varints and the GID. The PSN is the first that the sender expects to receive. */
    SIDEWAY("sideway") {
        @Override
        byte[] encode(PingPongAddress own) {
            var body = new ByteArrayOutputStream();
            for (int number : List.of(own.lid, own.queuePair, own.psn)) {
                int rest = number;
                for (; rest > 0x7F; rest >>>= 7) body.write(rest | 0x80);
                body.write(rest);
            }
            body.writeBytes(own.gid.toBytes());
            return ByteBuffer.allocate(Long.BYTES + body.size())
                    .putLong(body.size())
                    .put(body.toByteArray())
                    .array();
        }

        @Override
        PingPongAddress decode(DataInputStream input) throws IOException {
            long length = input.readLong();
            if (length < 3 + Gid.BYTES || length > 3 * MAX_VARINT_BYTES + Gid.BYTES) throw wrongFormat();
            byte[] body = input.readNBytes((int) length);
            if (body.length < length) throw new EOFException();
            ByteBuffer numbers = ByteBuffer.wrap(body, 0, body.length - Gid.BYTES);
            Gid gid = Gid.fromBytes(Arrays.copyOfRange(body, numbers.limit(), body.length));
            var localAddress = new PingPongAddress(varint(numbers, 16), varint(numbers, 24), varint(numbers, 24), gid);
            if (numbers.hasRemaining()) throw wrongFormat();
            return localAddress;
        }

        private int varint(ByteBuffer bytes, int bits) {
            long value = 0;
            for (int i = 0; i < MAX_VARINT_BYTES && bytes.hasRemaining(); i++) {
                byte next = bytes.get();
                value |= (next & 0x7FL) << (7 * i);
                if (next >= 0 && value >>> bits == 0) return (int) value;
            }
            throw wrongFormat();
        }
    };

    record PingPongAddress(int lid, int queuePair, int psn, Gid gid) {}

    private static final int RDMA_CORE_BYTES = 52;
    private static final Pattern RDMA_CORE_RECORD = Pattern.compile("(\\w{4}):(\\w{6}):(\\w{6}):(\\w{32})\0");
    private static final int MAX_VARINT_BYTES = 5;

    private final String flag;

    AddressFormat(String flag) {
        this.flag = flag;
    }

    abstract byte[] encode(PingPongAddress own);

    abstract PingPongAddress decode(DataInputStream input) throws IOException;

    CommandFailure wrongFormat() {
        return new CommandFailure(
                "What the peer sent is not an address in %s's format. Check the port, and --exchange at both ends."
                        .formatted(flag));
    }

    @Override
    public String toString() {
        return flag;
    }
}
