package io.verbena.provider.spi;

import io.verbena.base.Access;
import java.util.Collection;

/** {@link Access} rights as bit flags, with the values of {@code ibv_access_flags}. */
public final class AccessFlags {
    public static final int NONE = 0;
    public static final int LOCAL_WRITE = 1;
    public static final int REMOTE_WRITE = 2;
    public static final int REMOTE_READ = 4;
    public static final int REMOTE_ATOMIC = 8;
    public static final int MW_BIND = 16;
    public static final int ANY_REMOTE = REMOTE_WRITE | REMOTE_READ | REMOTE_ATOMIC;

    private static final Access[] ALL = Access.values();

    private AccessFlags() {}

    public static int of(Access access) {
        return switch (access) {
            case LOCAL_WRITE -> LOCAL_WRITE;
            case REMOTE_WRITE -> REMOTE_WRITE;
            case REMOTE_READ -> REMOTE_READ;
            case REMOTE_ATOMIC -> REMOTE_ATOMIC;
            case MW_BIND -> MW_BIND;
        };
    }

    public static int of(Collection<Access> accesses) {
        int rights = NONE;
        for (Access access : ALL) {
            if (accesses.contains(access)) rights |= of(access);
        }
        return rights;
    }
}
