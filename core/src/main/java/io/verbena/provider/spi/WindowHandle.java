package io.verbena.provider.spi;

/** A provider's memory window of type 2. Requests name the window by its key. */
public interface WindowHandle {
    /** The low bits of a key, which change with each bind. The other bits identify the window. */
    int VARIANT_BITS = 8;

    static int indexOf(int key) {
        return key >>> VARIANT_BITS;
    }

    /** Returns the key that the window has before its first bind. */
    int firstKey();

    /** When this method returns, no peer accesses memory through the window. */
    void close();
}
