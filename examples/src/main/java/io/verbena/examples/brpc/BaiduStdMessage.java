package io.verbena.examples.brpc;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnknownFieldSet.Field;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * A request or a response of brpc's {@code baidu_std} protocol: "PRPC", the size of the rest, the size of the metadata, and then
 * the metadata, the body and the attachment. A real program would generate classes from brpc's {@code .proto} files.
 */
record BaiduStdMessage(UnknownFieldSet meta, UnknownFieldSet body, ByteString attachment) {
    // The fields of the metadata, which is brpc's RpcMeta.
    static final int REQUEST = 1;
    static final int RESPONSE = 2;
    static final int CORRELATION_ID = 4;
    private static final int ATTACHMENT_SIZE = 5;

    private static final int MAGIC = 0x5052_5043;
    /** This is brpc's own default limit. */
    private static final int MAX_BYTES = 64 << 20;

    /** Returns null at the end of the stream. */
    static @Nullable BaiduStdMessage read(InputStream in) throws IOException {
        ByteBuffer header = ByteBuffer.wrap(in.readNBytes(12));
        if (!header.hasRemaining()) return null;
        if (header.remaining() < 12 || header.getInt() != MAGIC)
            throw new ProtocolException("The peer does not speak baidu_std.");
        int size = header.getInt();
        int metaSize = header.getInt();
        if (metaSize < 0 || metaSize > size || size > MAX_BYTES)
            throw new ProtocolException("The message is malformed, or has over 64 MiB.");
        ByteString all = ByteString.copyFrom(in.readNBytes(size));
        if (all.size() < size) throw new EOFException("The stream has ended within a message.");
        UnknownFieldSet meta = UnknownFieldSet.parseFrom(all.substring(0, metaSize));
        long bodyEnd = size - numberIn(meta, ATTACHMENT_SIZE);
        if (bodyEnd < metaSize || bodyEnd > size)
            throw new ProtocolException("The attachment does not fit its message.");
        return new BaiduStdMessage(
                meta, UnknownFieldSet.parseFrom(all.substring(metaSize, (int) bodyEnd)), all.substring((int) bodyEnd));
    }

    void write(OutputStream out) throws IOException {
        ByteString metaBytes = meta.toBuilder()
                .addField(ATTACHMENT_SIZE, number(attachment.size()))
                .build()
                .toByteString();
        ByteString rest = metaBytes.concat(body.toByteString()).concat(attachment);
        out.write(ByteBuffer.allocate(12)
                .putInt(MAGIC)
                .putInt(rest.size())
                .putInt(metaBytes.size())
                .array());
        rest.writeTo(out);
        out.flush();
    }

    /** Returns a message whose fields are numbered from 1. */
    static UnknownFieldSet fields(Field... values) {
        UnknownFieldSet.Builder message = UnknownFieldSet.newBuilder();
        for (int i = 0; i < values.length; i++) message.addField(i + 1, values[i]);
        return message.build();
    }

    /** Returns the metadata of a {@link #REQUEST} or a {@link #RESPONSE}. */
    static UnknownFieldSet meta(int kind, UnknownFieldSet details, long correlationId) {
        return UnknownFieldSet.newBuilder()
                .addField(kind, bytes(details.toByteString()))
                .addField(CORRELATION_ID, number(correlationId))
                .build();
    }

    static Field number(long value) {
        return Field.newBuilder().addVarint(value).build();
    }

    static Field text(String value) {
        return bytes(ByteString.copyFromUtf8(value));
    }

    private static Field bytes(ByteString value) {
        return Field.newBuilder().addLengthDelimited(value).build();
    }

    static long numberIn(UnknownFieldSet message, int field) {
        return message.getField(field).getVarintList().stream().findFirst().orElse(0L);
    }

    static ByteString bytesIn(UnknownFieldSet message, int field) {
        return ByteString.copyFrom(message.getField(field).getLengthDelimitedList());
    }
}
