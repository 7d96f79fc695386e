package io.verbena.internal.connection;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.internal.util.PrintableText;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * What one end tells the other: numbered fields, of which a reader skips those that it does not know. On
 * the wire each is its number (1 byte), its length (2, big-endian) and its bytes. Immutable.
 */
public final class HandshakeFields {
    public static final HandshakeFields NONE = new HandshakeFields(new TreeMap<>());

    public static final int FIELD_HEADER_BYTES = 3;

    private final SortedMap<Integer, byte[]> fields;

    private HandshakeFields(SortedMap<Integer, byte[]> fields) {
        this.fields = fields;
    }

    /** Throws {@link BufferUnderflowException} if a field runs past the end. */
    static HandshakeFields read(ByteBuffer source) {
        SortedMap<Integer, byte[]> fields = new TreeMap<>();
        while (source.hasRemaining()) {
            int number = Byte.toUnsignedInt(source.get());
            int length = source.getChar();
            if (length > source.remaining()) throw new BufferUnderflowException();
            byte[] value = new byte[length];
            source.get(value);
            fields.put(number, value);
        }
        return new HandshakeFields(fields);
    }

    /** Throws {@link IllegalArgumentException} if a field runs past the end. */
    public static HandshakeFields fromBytes(byte[] bytes) {
        try {
            return read(ByteBuffer.wrap(bytes));
        } catch (BufferUnderflowException cutShort) {
            throw new IllegalArgumentException("a field is cut short", cutShort);
        }
    }

    public byte[] toBytes() {
        ByteBuffer target = ByteBuffer.allocate(bytes());
        write(target);
        return target.array();
    }

    void write(ByteBuffer target) {
        fields.forEach((number, value) ->
                target.put(number.byteValue()).putChar((char) value.length).put(value));
    }

    int bytes() {
        return fields.values().stream()
                .mapToInt(value -> FIELD_HEADER_BYTES + value.length)
                .sum();
    }

    public HandshakeFields with(int number, byte[] value) {
        SortedMap<Integer, byte[]> grown = new TreeMap<>(fields);
        grown.put(number, value);
        return new HandshakeFields(grown);
    }

    public HandshakeFields with(int number, long value) {
        return with(number, ByteBuffer.allocate(Long.BYTES).putLong(value).array());
    }

    /** The text is cut off at {@code maxBytes}. */
    public HandshakeFields with(int number, String text, int maxBytes) {
        byte[] whole = text.getBytes(UTF_8);
        return with(number, Arrays.copyOf(whole, Math.min(whole.length, maxBytes)));
    }

    /** Each value is from 0 to 255. */
    HandshakeFields withBytes(int number, int... values) {
        byte[] bytes = new byte[values.length];
        for (int i = 0; i < values.length; i++) bytes[i] = (byte) values[i];
        return with(number, bytes);
    }

    /** Returns 0 if the field has no such byte. */
    int byteAt(int number, int index) {
        byte[] value = bytes(number);
        return index < value.length ? Byte.toUnsignedInt(value[index]) : 0;
    }

    /** Returns the {@link #lines} as one line. */
    public String text(int number) {
        return String.join(" ", lines(number));
    }

    /** Returns no bytes if the field is missing. */
    public byte[] bytes(int number) {
        return fields.getOrDefault(number, new byte[0]);
    }

    /** Returns 0 if the field is missing. */
    public long number(int number) {
        byte[] value = bytes(number);
        return value.length == Long.BYTES ? ByteBuffer.wrap(value).getLong() : 0;
    }

    /** Returns the lines of a text, with nothing in them that could forge a line of a log. */
    public List<String> lines(int number) {
        return linesOf(bytes(number));
    }

    /** Like {@link #lines}, for any text that a peer has sent. */
    public static List<String> linesOf(byte[] text) {
        return PrintableText.linesOf(new String(text, UTF_8));
    }
}
