wcrt-trace_LIBS := -ltraceevent
