package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ByteMutator;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class TcpReaderTest {
    private static final byte[] FRAMES = HexFormat.of()
            .parseHex("000000020a0b" + "07000003ffffff" + "00000000" + "000000010c" + "01000000" + "000000010d");

    @Property
    void readsExactlyTheDataFramesBeforeTheEndMarker(@ForAll long seed) {
        byte[] bytes = ByteMutator.mutate(FRAMES, seed);
        var reader = new TcpReader(true, bytes);
        ByteBuffer target = ByteBuffer.allocate(bytes.length);

        do reader.copyTo(target);
        while (reader.available() > 0);

        assertThat(target.flip()).isEqualTo(dataIn(ByteBuffer.wrap(bytes)));
    }

    private static ByteBuffer dataIn(ByteBuffer frames) {
        ByteBuffer data = ByteBuffer.allocate(frames.capacity());
        while (frames.remaining() >= 4 && frames.get(frames.position()) != 1) {
            int header = frames.getInt();
            byte[] body = new byte[Math.min(header & 0xFF_FFFF, frames.remaining())];
            frames.get(body);
            if (header >>> 24 == 0) data.put(body);
        }
        return data.flip();
    }
}
