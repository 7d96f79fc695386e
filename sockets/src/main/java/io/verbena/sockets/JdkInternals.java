package io.verbena.sockets;

import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketImpl;
import java.nio.channels.spi.SelectorProvider;
import java.util.Iterator;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Reaches the JDK's own sockets behind its hooks, for which the JDK has no API. The packages are opened to one class in a
 * loader of its own, so that they stay closed to the program.
 */
final class JdkInternals implements JdkSockets {
    /** The JDK runs the program's shutdown hooks in slot 1 of 10. */
    private static final int LAST_SHUTDOWN_SLOT = 9;

    private final Consumer<AccessibleObject> opener;
    private final SelectorProvider provider;
    private final Method newPlatformImpl;
    private final Constructor<?> newSocksImpl;
    private final Class<?> langAccessType = Class.forName("jdk.internal.access.JavaLangAccess");
    private final Object langAccess;
    private final Method registerShutdownHook;

    /** Only the copy of this class in the agent's private loader has the access. */
    public static final class Opener implements Consumer<AccessibleObject> {
        @Override
        public void accept(AccessibleObject member) {
            member.setAccessible(true);
        }
    }

    private JdkInternals(Consumer<AccessibleObject> opener) throws ReflectiveOperationException {
        this.opener = opener;
        this.provider = (SelectorProvider) callStatic("sun.nio.ch.DefaultSelectorProvider", "get");
        this.newPlatformImpl = opened(SocketImpl.class.getDeclaredMethod("createPlatformSocketImpl", boolean.class));
        this.newSocksImpl = opened(Class.forName("java.net.SocksSocketImpl").getDeclaredConstructor(SocketImpl.class));
        this.langAccess = callStatic("jdk.internal.access.SharedSecrets", "getJavaLangAccess");
        this.registerShutdownHook =
                opened(langAccessType.getMethod("registerShutdownHook", int.class, boolean.class, Runnable.class));
        // An agent's manifest cannot grant native access, and the one flag is to be enough.
        opened(langAccessType.getMethod("addEnableNativeAccessToAllUnnamed")).invoke(langAccess);
    }

    @SuppressWarnings("unchecked") // The class is a copy of Opener.
    static JdkInternals open(Instrumentation instrumentation) throws IOException, ReflectiveOperationException {
        Class<?> copy = new PrivateLoader().copyOf(Opener.class);
        Set<Module> reader = Set.of(copy.getModule());
        Map<String, Set<Module>> opens =
                Map.of("java.net", reader, "sun.nio.ch", reader, "jdk.internal.access", reader);
        instrumentation.redefineModule(Socket.class.getModule(), Set.of(), Map.of(), opens, Set.of(), Map.of());
        return new JdkInternals(
                (Consumer<AccessibleObject>) copy.getConstructor().newInstance());
    }

    private <T extends AccessibleObject> T opened(T member) {
        opener.accept(member);
        return member;
    }

    private Object callStatic(String type, String method) throws ReflectiveOperationException {
        return opened(Class.forName(type).getMethod(method)).invoke(null);
    }

    @Override
    public SelectorProvider provider() {
        return provider;
    }

    /** As without the agent, the socket follows the JVM's SOCKS settings, unless it was made for {@code Proxy.NO_PROXY}. */
    @Override
    public Socket newSocket() {
        try {
            Object impl = newPlatformImpl.invoke(null, false);
            return new Socket((SocketImpl) (isMadeForNoProxy() ? impl : newSocksImpl.newInstance(impl))) {};
        } catch (ReflectiveOperationException | SocketException failure) {
            throw new LinkageError("The JDK gives no socket.", failure);
        }
    }

    /** The factory is told nothing, but only that constructor of {@link Socket} calls it directly. */
    private static boolean isMadeForNoProxy() {
        return StackWalker.getInstance().walk(frames -> {
            for (Iterator<StackWalker.StackFrame> each = frames.iterator(); each.hasNext(); ) {
                StackWalker.StackFrame frame = each.next();
                if (frame.getClassName().startsWith(JdkInternals.class.getPackageName())) continue;
                return frame.getClassName().equals(Socket.class.getName())
                        && frame.getMethodName().equals("<init>");
            }
            return false;
        });
    }

    @Override
    public ServerSocket newServerSocket() {
        try {
            return new ServerSocket((SocketImpl) newPlatformImpl.invoke(null, true)) {};
        } catch (ReflectiveOperationException failure) {
            throw new LinkageError("The JDK gives no server socket.", failure);
        }
    }

    /** The action runs after the program's own shutdown hooks, which may still use their connections. */
    @Override
    public void atExit(Runnable action) {
        try {
            registerShutdownHook.invoke(langAccess, LAST_SHUTDOWN_SLOT, false, action);
        } catch (ReflectiveOperationException _) {
            PUBLIC.atExit(action); // Another agent has the slot.
        }
    }

    @Override
    public boolean exitsAfterProgram() {
        return true;
    }

    private static final class PrivateLoader extends ClassLoader {
        PrivateLoader() {
            super(null);
        }

        Class<?> copyOf(Class<?> original) throws IOException {
            String resource = "/".concat(original.getName().replace('.', '/')).concat(".class");
            try (InputStream file = Objects.requireNonNull(original.getResourceAsStream(resource))) {
                byte[] bytes = file.readAllBytes();
                return defineClass(original.getName(), bytes, 0, bytes.length);
            }
        }
    }
}
