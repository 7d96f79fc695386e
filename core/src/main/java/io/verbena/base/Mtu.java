package io.verbena.base;

/** A maximum transmission unit: the largest payload of one packet. */
public enum Mtu {
    MTU_256(256),
    MTU_512(512),
    MTU_1024(1024),
    MTU_2048(2048),
    MTU_4096(4096);

    private final int bytes;

    Mtu(int bytes) {
        this.bytes = bytes;
    }

    public static Mtu of(int bytes) {
        for (Mtu mtu : values()) {
            if (mtu.bytes == bytes) return mtu;
        }
        throw new IllegalArgumentException("An MTU is 256, 512, 1024, 2048 or 4096 bytes, not " + bytes + ".");
    }

    public int bytes() {
        return bytes;
    }

    public Mtu min(Mtu other) {
        return bytes <= other.bytes ? this : other;
    }
}
