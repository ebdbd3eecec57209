<annotations><meta><task><labels><label><name>a</name></label></labels>
<original_size><width>64</width><height>48</height></original_size></task></meta>
<image name="a.jpg" width="64" height="48">
<box label="a" xtl="1" ytl="2" xbr="30" ybr="40" rotation="9"><attribute name="n">1</attribute></box>
<polygon label="b" points="1,2;30,4;9,9" group_id="1"/><ellipse label="a" cx="9" cy="9" rx="4" ry="2"/>
<mask label="b" rle="1, 2, 2, 1" left="5" top="7" width="3" height="2" group_id="1"/></image>
<track label="a"><box frame="3" outside="0" xtl="1" ytl="2" xbr="3" ybr="4"/></track></annotations>
