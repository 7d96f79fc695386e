/** What the code of every transport shares: the handshake, timers, queue pair settings and the blocking layer. */
@NullMarked
package io.verbena.link;

import org.jspecify.annotations.NullMarked;
