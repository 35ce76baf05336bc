#pragma once

// The macros that a user's file may have before it includes kiln. Those of headers that may not be installed are stood
// in for by ones that break any code that they touch. The libraries that kiln includes come first, as that is their
// care.

#include <Python.h>
#include <structmember.h>

#include <bits/stdc++.h>

#include <arpa/inet.h>
#include <complex.h>
#include <netdb.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <syslog.h>
#include <termios.h>

// Qt
#define emit @
#define foreach(...) @
#define forever @
#define signals @
#define slots @

// <windows.h>
#define min(...) @
#define max(...) @
#define ABSOLUTE @
#define CONST @
#define DELETE @
#define ERROR @
#define IN @
#define OPTIONAL @
#define OUT @
#define Yield() @
#define cdecl @
#define far @
#define hyper @
#define interface @
#define near @
#define pascal @
#define small @

// X11
#define Above @
#define Always @
#define Below @
#define Bool @
#define Complex @
#define Convex @
#define False @
#define None @
#define Status @
#define Success @
#define True @
#define index(...) @
#define rindex(...) @

// <curses.h>
#define ERR @
#define OK @
#define border(...) @
#define refresh(...) @
#define scroll(...) @
#define timeout(...) @

// g++ -std=gnu++20
#undef linux
#undef unix
#define linux @
#define unix @

// <complex.h>, outside strict C++
#undef I
#define I @
